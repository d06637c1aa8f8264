"""`python -m bench`, which is also how `torchrun` starts it."""

from bench.cli import main

if __name__ == "__main__":
    main(prog_name="bench")
