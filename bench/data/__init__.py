"""From files to splits. Everything here is columnar and knows no model."""
