// Lays a diagram out in layers, and draws the part in view on a canvas. Both stay quick at tens of thousands of boxes.
const BOX = { width: 150, height: 36, column: 164, row: 62 };

// Each box goes as low as its users allow, so that parameters and constants sit beside their first use.
function layersOf(boxes) {
  for (const box of boxes) box.users = [];
  boxes.forEach((box, i) => {
    box.layer = box.inputs.reduce((layer, input) => Math.max(layer, boxes[input].layer + 1), 0);
    for (const input of new Set(box.inputs)) boxes[input].users.push(i);
  });
  const layers = [];
  for (const box of [...boxes].reverse()) {
    if (box.users.length > 0) box.layer = box.users.reduce((layer, user) => Math.min(layer, boxes[user].layer - 1), Infinity);
    (layers[box.layer] ??= []).push(box);
  }
  return layers.filter(Boolean).map((layer) => layer.reverse());
}

// Moves boxes as near as they can get to where they want to be: those that would overlap move as one block.
function spread(layer) {
  layer.sort((a, b) => a.x - b.x);
  const blocks = [];
  layer.forEach((box, i) => {
    const block = { total: box.x - i * BOX.column, size: 1 };
    while (blocks.length > 0 && blocks.at(-1).total / blocks.at(-1).size > block.total / block.size) {
      const earlier = blocks.pop();
      block.total += earlier.total;
      block.size += earlier.size;
    }
    blocks.push(block);
  });
  let i = 0;
  for (const block of blocks) {
    for (const end = i + block.size; i < end; ++i) layer[i].x = block.total / block.size + i * BOX.column;
  }
}

function layOut(diagram) {
  if (diagram.bounds) return;
  const { boxes } = diagram;
  const layers = layersOf(boxes);
  for (const box of boxes) Object.assign(box, { x: 0, y: box.layer * BOX.row });
  for (const side of ["users", "inputs", "users", "inputs", "users"]) {
    for (const layer of side === "users" ? [...layers].reverse() : layers) {
      for (const box of layer) {
        const near = box[side].map((i) => boxes[i]);
        const pull = (other) => 1 / (other.layer - box.layer) ** 2;
        if (near.length > 0) box.x = sum(near, (other) => other.x * pull(other)) / sum(near, pull);
      }
      spread(layer);
    }
  }
  const extreme = (pick, value) => boxes.reduce((best, box) => pick(best, value(box)), boxes.length > 0 ? value(boxes[0]) : 0);
  diagram.bounds = { left: extreme(Math.min, (box) => box.x) - BOX.column, right: extreme(Math.max, (box) => box.x) + BOX.column,
                     top: -BOX.height, bottom: extreme(Math.max, (box) => box.y) + BOX.height };
}

class GraphView {
  constructor(label, onPick) {
    this.canvas = html("canvas", { tabindex: 0, role: "img", "aria-label": label });
    this.centre = { x: 0, y: 0 };
    this.zoom = 1;
    this.isMarked = () => false;
    let dragged = 0;
    fill(this.canvas, {
      onpointerdown: (event) => {
        dragged = 0;
        this.canvas.setPointerCapture(event.pointerId);
      },
      onpointermove: (event) => {
        if (event.buttons !== 1) return;
        dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
        this.move(-event.movementX, -event.movementY);
      },
      onclick: (event) => dragged < 5 && onPick(this.boxAt(this.pointOf(event))),
      onwheel: (event) => {
        event.preventDefault();
        if (event.ctrlKey || event.metaKey) this.scale(Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 100), this.pointOf(event));
        else this.move(event.deltaX, event.deltaY);
      },
      onkeydown: (event) => {
        const step = { ArrowLeft: [-80, 0], ArrowRight: [80, 0], ArrowUp: [0, -80], ArrowDown: [0, 80] }[event.key];
        if (!step) return;
        event.preventDefault();
        this.move(...step);
      },
    }, []);
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  // All of a small diagram, and the start of a large one at a size that can be read.
  show(diagram) {
    if (this.diagram === diagram) return;
    this.diagram = diagram;
    layOut(diagram);
    this.fit();
    if (this.zoom >= 0.6 || diagram.boxes.length === 0) return;
    this.zoom = 0.75;
    const first = diagram.boxes.find((box) => box.layer === 0);
    this.centre = { x: first.x, y: diagram.bounds.top + this.canvas.clientHeight / 2 / this.zoom };
    this.draw();
  }

  fit() {
    const { left, right, top, bottom } = this.diagram.bounds;
    this.zoom = Math.min(1, this.canvas.clientWidth / (right - left), this.canvas.clientHeight / (bottom - top));
    this.centre = { x: (left + right) / 2, y: (top + bottom) / 2 };
    this.draw();
  }

  reveal(box) {
    if (this.zoom < 0.5 || !this.isInView(box.x, box.x, box.y, box.y, -BOX.height)) this.centre = { x: box.x, y: box.y };
    if (this.zoom < 0.5) this.zoom = 0.75;
  }

  move(dx, dy) {
    const { left, right, top, bottom } = this.diagram.bounds;
    this.centre = { x: Math.max(left, Math.min(right, this.centre.x + dx / this.zoom)),
                    y: Math.max(top, Math.min(bottom, this.centre.y + dy / this.zoom)) };
    this.draw();
  }

  scale(factor, around = this.centre) {
    factor = Math.min(factor, 2.5 / this.zoom);
    this.zoom *= factor;
    this.centre = { x: around.x + (this.centre.x - around.x) / factor, y: around.y + (this.centre.y - around.y) / factor };
    this.draw();
  }

  pointOf(event) {
    const frame = this.canvas.getBoundingClientRect();
    return { x: this.centre.x + (event.clientX - frame.left - frame.width / 2) / this.zoom,
             y: this.centre.y + (event.clientY - frame.top - frame.height / 2) / this.zoom };
  }

  boxAt({ x, y }) {
    return this.diagram.boxes.find((box) => Math.abs(box.x - x) <= BOX.width / 2 && Math.abs(box.y - y) <= BOX.height / 2);
  }

  isInView(left, right, top, bottom, margin = BOX.width) {
    const across = this.canvas.clientWidth / 2 / this.zoom + margin;
    const down = this.canvas.clientHeight / 2 / this.zoom + margin;
    return right >= this.centre.x - across && left <= this.centre.x + across && bottom >= this.centre.y - down && top <= this.centre.y + down;
  }

  draw() {
    const { canvas, zoom } = this;
    if (!this.diagram || canvas.clientWidth === 0) return;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    const size = zoom * devicePixelRatio;
    pen.setTransform(size, 0, 0, size, canvas.width / 2 - this.centre.x * size, canvas.height / 2 - this.centre.y * size);
    const colours = Object.fromEntries(["card", "text", "faint", "accent"].map((name) => [name, style(`--${name}`)]));
    this.drawArrows(pen, colours);
    for (const box of this.diagram.boxes) if (this.isInView(box.x, box.x, box.y, box.y)) this.drawBox(pen, colours, box);
  }

  // An arrow with neither end in view would only hide those that matter here.
  drawArrows(pen, colours) {
    const { boxes } = this.diagram;
    const paths = { far: new Path2D(), near: new Path2D(), marked: new Path2D() };
    const isSeen = boxes.map((box) => this.isInView(box.x, box.x, box.y, box.y, 2 * BOX.column));
    boxes.forEach((to, i) => {
      for (const input of to.inputs) {
        if (!isSeen[i] && !isSeen[input]) continue;
        const from = boxes[input];
        const isFar = to.layer - from.layer > 8;
        const path = paths[this.isMarked(to) || this.isMarked(from) ? "marked" : isFar ? "far" : "near"];
        const [start, end] = [from.y + BOX.height / 2, to.y - BOX.height / 2];
        const bow = to.layer - from.layer > 1 && Math.abs(to.x - from.x) < BOX.column ? BOX.column * 0.9 : 0;
        const bend = Math.min((end - start) * 0.6, 2 * BOX.row);
        path.moveTo(from.x, start);
        path.bezierCurveTo(from.x + bow, start + bend, to.x + bow, end - bend, to.x, end);
      }
    });
    for (const [kind, colour, alpha] of [["far", "faint", 0.2], ["near", "faint", 0.75], ["marked", "accent", 0.9]]) {
      Object.assign(pen, { strokeStyle: colours[colour], globalAlpha: alpha, lineWidth: Math.max(1, 0.5 / this.zoom) });
      pen.stroke(paths[kind]);
    }
    pen.globalAlpha = 1;
  }

  drawBox(pen, colours, box) {
    const isMarked = this.isMarked(box);
    const [left, top] = [box.x - BOX.width / 2, box.y - BOX.height / 2];
    pen.fillStyle = box.kernels.length === 1 ? colourOf(box.kernels[0]) : colours.card;
    pen.strokeStyle = isMarked ? colours.accent : colours.faint;
    pen.lineWidth = isMarked ? Math.max(3, 2 / this.zoom) : Math.max(1, 0.3 / this.zoom);
    pen.setLineDash(box.kernels.length > 1 && this.zoom > 0.3 ? [5, 3] : []);
    pen.beginPath();
    pen.roundRect(left, top, BOX.width, BOX.height, 5);
    pen.fill();
    pen.stroke();
    if (this.zoom < 0.3) return;
    Object.assign(pen, { textAlign: "center", fillStyle: colours.text, font: "bold 12px system-ui, sans-serif" });
    pen.fillText(clipped(box.label ?? box.title, 22), box.x, box.y - 3, BOX.width - 8);
    pen.font = "11px system-ui, sans-serif";
    pen.fillText(clipped(box.shape, 25), box.x, box.y + 12, BOX.width - 8);
  }
}
