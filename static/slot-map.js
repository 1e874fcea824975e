// Draws a cell for each core. A machine is a block of cells, four high, and a click on it lists its slots.
(() => {
  const ROWS = 4;
  const blocks = new WeakMap();
  let states;

  function draw() {
    const data = JSON.parse(document.getElementById("map-data").textContent);
    states = data.states;
    const sum = (counts) => counts.reduce((a, b) => a + b, 0);
    const total = sum(Object.values(data.sites).flatMap((machines) => machines.map(([, counts]) => sum(counts))));
    const cell = total > 20_000 ? 5 : total > 2_000 ? 8 : 14;
    const colours = states.map(([name]) => {
      const entry = document.querySelector(`.key .${name}`);
      return entry && getComputedStyle(entry).getPropertyValue("--cause");
    });
    for (const canvas of document.querySelectorAll("canvas[data-site]")) {
      const width = canvas.parentElement.clientWidth;
      const [gap, perLine] = [Math.ceil(cell / 2), Math.floor(width / cell) - 1];
      let [x, y, tallest] = [0, 0, 0];
      const placed = data.sites[canvas.dataset.site].map(([machine, counts]) => {
        const columns = Math.min(Math.ceil(sum(counts) / ROWS), perLine);
        const rows = Math.ceil(sum(counts) / columns);
        if (x + columns * cell > width) [x, y, tallest] = [0, y + tallest + gap, 0];
        const block = { machine, counts, x, y, rows, width: columns * cell, height: rows * cell };
        [x, tallest] = [x + block.width + gap, Math.max(tallest, block.height)];
        return block;
      });
      blocks.set(canvas, placed);
      Object.assign(canvas, { width: width * devicePixelRatio, height: (y + tallest) * devicePixelRatio });
      const pen = canvas.getContext("2d");
      pen.scale(devicePixelRatio, devicePixelRatio);
      for (const block of placed) {
        let core = 0;
        block.counts.forEach((cores, state) => {
          pen.fillStyle = colours[state];
          for (const end = core + cores; core < end; core++) {
            const [left, top] = [block.x + Math.floor(core / block.rows) * cell, block.y + (core % block.rows) * cell];
            pen.fillRect(left, top, cell - 1, cell - 1);
            // Idle cores are hollow, so that they stand out without their colour.
            if (state > 0) pen.clearRect(left + cell / 2 - 1.5, top + cell / 2 - 1.5, 2, 2);
          }
        });
      }
    }
  }

  const under = ({ target, offsetX: x, offsetY: y }) =>
    blocks.get(target)?.find((b) => x >= b.x && x < b.x + b.width && y >= b.y && y < b.y + b.height);
  document.addEventListener("mousemove", (event) => {
    if (!blocks.has(event.target)) return;
    const block = under(event);
    const lines = block?.counts.flatMap((cores, state) => (cores ? [`${states[state][1]}: ${cores}`] : []));
    event.target.title = block ? [block.machine, ...lines].join("\n") : "";
  });
  document.addEventListener("click", (event) => {
    const block = under(event);
    if (block) location.assign(`/slots/?${new URLSearchParams({ machine: block.machine })}`);
  });
  document.addEventListener("htmx:afterSwap", draw);
  addEventListener("resize", draw);
  draw();
})();
