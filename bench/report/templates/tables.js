// Sorting, filtering and copying tables, and saying when one scrolls.

function sortBy(table, column, ascending) {
  const sign = ascending ? 1 : -1;
  for (const body of table.tBodies) {
    const rows = [...body.querySelectorAll("tr[data-label]:not(.summary)")].sort((first, second) => {
      if (column === 0) return sign * first.dataset.label.localeCompare(second.dataset.label);
      const [a, b] = [first, second].map(row => row.cells[column].dataset.value);
      return (a === "") - (b === "") || sign * (a - b);
    });
    body.append(...rows);
  }
}

for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.lastElementChild.cells];
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const before = heading.getAttribute("aria-sort");
    const ascending = before ? before === "descending" : column === 0;
    headings.forEach(other => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    sortBy(table, column, ascending);
  }));
}

document.querySelector("#ranking")?.addEventListener("change", ({ target }) => {
  document.querySelectorAll(".ranking").forEach((ranking, at) => { ranking.hidden = at !== target.selectedIndex; });
});

document.querySelector("#filter")?.addEventListener("input", ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  for (const row of document.querySelectorAll(".ranking tr[data-label]")) {
    row.hidden = !row.dataset.label.toLowerCase().includes(wanted);
  }
});

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", () => {
    const block = button.closest(".block");
    const say = text => { block.querySelector("[role=status]").textContent = text; };
    const text = JSON.parse(block.querySelector("script").textContent)[button.dataset.copy];
    navigator.clipboard.writeText(text).then(() => say(`${button.textContent} copied.`), () => say("The browser refused."));
  });
}

const overflows = new ResizeObserver(entries => {
  for (const { target } of entries) {
    if (target.isConnected) target.previousElementSibling.hidden = target.scrollWidth <= target.clientWidth + 1;
    else overflows.unobserve(target);
  }
});

function watchOverflow(scroller) {
  const hint = Object.assign(document.createElement("p"), { className: "hint", hidden: true });
  hint.textContent = "Scroll sideways to see more →";
  scroller.before(hint);
  overflows.observe(scroller);
}

document.querySelectorAll(".scroll").forEach(watchOverflow);
