// The roofline and the memory plan.
const PLOT = { width: 1000, height: 340, left: 70, right: 985, top: 15, bottom: 300 };

// Each tick is a position and its label.
function plot(label, xTicks, xTitle, yTicks, yTitle, marks) {
  return svg("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": label },
    xTicks.map(([x, text]) => [svg("line", { class: "grid", x1: x, x2: x, y1: PLOT.top, y2: PLOT.bottom }),
                               svg("text", { x, y: PLOT.bottom + 14, "text-anchor": "middle" }, text)]),
    yTicks.map(([y, text]) => [svg("line", { class: "grid", x1: PLOT.left, x2: PLOT.right, y1: y, y2: y }),
                               svg("text", { x: PLOT.left - 6, y: y + 4, "text-anchor": "end" }, text)]),
    svg("text", { x: (PLOT.left + PLOT.right) / 2, y: PLOT.height - 8, "text-anchor": "middle" }, xTitle),
    svg("text", { transform: `translate(14 ${(PLOT.top + PLOT.bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, yTitle),
    marks);
}

// Whole powers of ten around the values.
function logAxis(values, from, to) {
  const low = Math.floor(Math.log10(values.reduce((a, b) => Math.min(a, b))));
  const high = Math.ceil(Math.log10(values.reduce((a, b) => Math.max(a, b))));
  const at = (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from);
  const ticks = Array.from({ length: high - low + 1 }, (_, i) => [at(10 ** (low + i)), digits(10 ** (low + i))]);
  return { at, ticks, low: 10 ** low, high: 10 ** high };
}

const rateOf = (kernel, amount) => (kernel.seconds > 0 ? (amount * kernel.calls) / kernel.seconds : 0);

// The least time that the machine could take, over the time that it took.
function shareOfRoof(kernel) {
  const { flops, memory, cache } = data.run.roof;
  const traffic = rateOf(kernel, kernel.bytes);
  return Math.max(rateOf(kernel, kernel.flops) / flops, traffic / (traffic > memory * 1.1 ? cache : memory));
}

function rooflineChart(kernels) {
  const { flops, memory, cache } = data.run.roof;
  const total = sum(kernels, (kernel) => kernel.seconds);
  const points = kernels.filter((kernel) => kernel.seconds > 0 && kernel.flops > 0 && kernel.bytes > 0)
    .map((kernel) => ({ kernel, intensity: kernel.flops / kernel.bytes, rate: rateOf(kernel, kernel.flops) / 1e9 }));
  const x = logAxis([0.1, 3 * flops / memory, ...points.map((point) => point.intensity)], PLOT.left, PLOT.right);
  const y = logAxis([flops / 1e11, 1.3 * flops / 1e9, ...points.map((point) => point.rate)], PLOT.bottom, PLOT.top);
  const roof = (bandwidth, name, dashes) => {
    const start = Math.max(x.low, (y.low * 1e9) / bandwidth);
    const corners = [[start, start * bandwidth], [flops / bandwidth, flops], [x.high, flops]].map(([a, b]) => [x.at(a), y.at(b / 1e9)]);
    const slope = (Math.atan2(corners[1][1] - corners[0][1], corners[1][0] - corners[0][0]) * 180) / Math.PI;
    return [svg("polyline", { class: "roof", points: corners.join(" "), "stroke-dasharray": dashes }),
            svg("text", { transform: `translate(${corners[0]}) rotate(${slope})`, x: 8, y: -5 }, `${name}: ${digits(bandwidth / 1e9)} GB/s`)];
  };
  const dot = ({ kernel, intensity, rate }) => svg("circle", {
    class: "mark", cx: x.at(intensity), cy: y.at(rate), r: 3 + 18 * Math.sqrt(kernel.seconds / total), fill: colourOf(kernel.number),
    onclick: () => (location.hash = `graph/${kernel.number}`),
    ...withTip(() => `${kernelName(kernel.number)}\n${duration(kernel.seconds)}, ${digits(rate)} GFLOP/s, ${digits(rate / intensity)} GB/s`),
  });
  return plot("Roofline", x.ticks, "operations for each byte read or written", y.ticks, "GFLOP/s", [
    roof(memory, "memory", "none"), cache > memory * 1.2 && roof(cache, "cache", "4 4"),
    svg("text", { x: PLOT.right - 4, y: y.at(flops / 1e9) - 6, "text-anchor": "end" }, `f32 peak: ${digits(flops / 1e9)} GFLOP/s`),
    points.map(dot)].flat());
}

function memoryChart() {
  const { arenaBytes, steps, loops, buffers } = data.memory;
  const x = (step) => PLOT.left + (step / steps) * (PLOT.right - PLOT.left);
  const y = (offset) => PLOT.bottom - (offset / arenaBytes) * (PLOT.bottom - PLOT.top);
  const ticks = (limit, stride, at, text) => Array.from({ length: Math.floor(limit / stride) + 1 }, (_, i) => [at(i * stride), text(i * stride)]);
  const span = ({ first, last }) => ({ x: x(first), width: Math.max(0.5, x(last + 1) - x(first)) });
  const band = (loop) => svg("rect", { class: "loop", ...span(loop), y: PLOT.top, height: PLOT.bottom - PLOT.top,
                                       ...withTip(() => `The loop at ${data.lines[loop.line].place}`) });
  const block = (buffer) => svg("rect", {
    class: "mark", ...span(buffer), y: y(buffer.offset + buffer.bytes), height: y(0) - y(buffer.bytes),
    fill: buffer.content ? colourOf(buffer.content.kernel) : "var(--rule)",
    onclick: () => buffer.content && (location.hash = `graph/${buffer.content.kernel}`),
    ...withTip(() => `${bytes(buffer.bytes)}, steps ${buffer.first} to ${buffer.last}` +
                     (buffer.content ? `\n${buffer.content.shape} from ${kernelName(buffer.content.kernel)}` : "")),
  });
  const stride = [1, 2, 5].flatMap((n) => [0, 1, 2, 3, 4, 5, 6].map((power) => n * 10 ** power)).sort((a, b) => a - b).find((n) => steps / n <= 12);
  return plot("Memory plan", ticks(steps - 1, stride, (step) => x(step + 0.5), count), "step",
              ticks(arenaBytes, 2 ** Math.max(0, Math.ceil(Math.log2(arenaBytes / 8))), y, bytes), "", [loops.map(band), buffers.map(block)].flat());
}
