for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.lastElementChild.cells];
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const before = heading.getAttribute("aria-sort");
    const ascending = before ? before === "descending" : column === 0;
    headings.forEach(other => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const sign = ascending ? 1 : -1;
    const rows = [...table.tBodies[0].rows].sort((first, second) => {
      const [a, b] = [first.cells[column], second.cells[column]];
      if (column === 0) return sign * a.textContent.localeCompare(b.textContent);
      const missing = (a.dataset.value === "") - (b.dataset.value === "");
      return missing || sign * (a.dataset.value - b.dataset.value);
    });
    table.tBodies[0].append(...rows);
  }));
}
