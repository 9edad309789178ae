// Appended to a report by test_report.py. It opens every section as a reader would, and leaves what it saw in the page.
(async () => {
  const seen = { errors: [] };
  addEventListener("error", (event) => seen.errors.push(event.message));
  const go = (hash) => new Promise((resolve) => {
    addEventListener("hashchange", resolve, { once: true });
    location.hash = hash;
  });
  for (const id of ["kernels", "memory", "copies", "refusals", "graph/0"]) {
    await go(id);
    const section = document.querySelector("section:not([hidden])");
    seen[id.split("/")[0]] = {
      text: section.innerText,
      rows: section.querySelectorAll("tbody tr").length,
      marks: section.querySelectorAll(".mark").length,
      colours: [...section.querySelectorAll("canvas")].map((canvas) =>
        new Set(new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer)).size),
    };
  }
  const search = document.querySelector("#graph-section input");
  search.value = "parameter";
  search.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
  seen.found = document.querySelector("aside").innerText;
  seen.header = document.querySelector("header").innerText;
  seen.foreign = document.querySelectorAll("img, marquee").length;
  seen.undrawable = [...document.querySelectorAll("svg")].some((chart) => /NaN|Infinity/.test(chart.outerHTML));
  document.body.replaceChildren(Object.assign(document.createElement("output"), { textContent: JSON.stringify(seen) }));
})();
