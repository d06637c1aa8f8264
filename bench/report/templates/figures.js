// Saving figures, and showing which name belongs to a point.

function download(address, name) {
  Object.assign(document.createElement("a"), { href: address, download: name }).click();
}

async function asPng(address, svg) {
  const image = Object.assign(new Image(), { src: address });
  await image.decode();
  const { width, height } = svg.viewBox.baseVal;
  const canvas = Object.assign(document.createElement("canvas"), { width: 4 * width, height: 4 * height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL("image/png");
}

for (const button of document.querySelectorAll("[data-save]")) {
  button.addEventListener("click", async () => {
    const figure = button.closest("figure"), svg = figure.querySelector("svg"), form = button.dataset.save;
    const address = "data:image/svg+xml," + encodeURIComponent(new XMLSerializer().serializeToString(svg));
    const name = figure.dataset.title.replace(/[^\p{L}\p{N}]+/gu, "-").toLowerCase();
    download(form === "svg" ? address : await asPng(address, svg), `${name}.${form}`);
  });
}

for (const part of document.querySelectorAll("[id^=point-], [id^=name-]")) {
  const number = part.id.split("-")[1];
  const own = part.closest("svg").querySelectorAll(`[id=name-${number}], [id=line-${number}]`);
  for (const event of ["pointerenter", "pointerleave"]) {
    part.addEventListener(event, () => own.forEach(one => one.classList.toggle("lit", event === "pointerenter")));
  }
}
