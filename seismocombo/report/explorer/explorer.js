// The explorer's controls and figures. values.py builds the data. Names are only ever inserted as text.
(async () => {
  "use strict";

  const getElement = (name) => document.getElementById(`explorer-${name}`);
  const data = JSON.parse(getElement("data").textContent);
  const { axes, colors, imts, records } = data;
  const form = getElement("form");
  const DASHES = ["solid", "dashed", "dotted"];
  // In ln units. The y axis extends at most this far beyond the composite to include a candidate or record.
  const MAX_OFFSET = 3;

  // Reverse `encode_array` in encoding.py. Returns a function from indices to a value.
  async function decodeArray({ shape, step, smoothAxes, data: text }) {
    const compressed = new Blob([Uint8Array.from(atob(text), (character) => character.charCodeAt(0))]);
    const stream = compressed.stream().pipeThrough(new DecompressionStream("deflate"));
    const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
    const size = bytes.length / 2;
    const integers = new Int16Array(size).map((_, index) => {
      const zigzag = bytes[index] | (bytes[size + index] << 8);
      return (zigzag >> 1) ^ -(zigzag & 1);
    });
    const strides = shape.map((_, axis) => shape.slice(axis + 1).reduce((product, length) => product * length, 1));
    for (const axis of smoothAxes) {
      const stride = strides[axis];
      for (let index = 0; index < size; index++) {
        if (index % (stride * shape[axis]) >= stride) integers[index] += integers[index - stride];
      }
    }
    return (...indices) => {
      const integer = integers[indices.reduce((offset, index, axis) => offset + index * strides[axis], 0)];
      return integer === -32768 ? NaN : integer * step;
    };
  }

  const [getLnMedian, getSigma, getOutsideFlag] = await Promise.all(
    [data.lnMedians, data.sigmas, data.isOutside].map(decodeArray),
  );
  const getResidual = records && (await decodeArray(records.residuals));
  const formatNumber = (value) => (Number.isFinite(value) ? value.toPrecision(3) : "");
  const getCandidateColor = (index) => colors.palette[index % colors.palette.length];
  const getCandidateDash = (index) => DASHES[Math.floor(index / colors.palette.length) % DASHES.length];

  // Return the outputs at `selection`, which holds an index on each axis.
  function getPoint({ imt, rake, vs30, mag, rjb }) {
    const scenario = [rake, vs30, mag, rjb];
    return {
      median: Math.exp(getLnMedian(imt, 0, ...scenario)),
      sigma: getSigma(imt, 0, ...scenario),
      sigmaMu: getSigma(imt, 1, ...scenario),
      isOutside: getOutsideFlag(imt, 0, ...scenario) > 0,
      candidates: data.candidates.map((_, index) => Math.exp(getLnMedian(imt, index + 1, ...scenario))),
    };
  }

  // Create an empty figure in the element `name`. Returns its plot, and its data sources by role.
  function createFigure(name, xLabel, [xMin, xMax], recordTooltips) {
    const plot = Bokeh.Plotting.figure({
      name,
      sizing_mode: "stretch_both",
      tools: "",
      toolbar_location: null,
      x_axis_type: "log",
      y_axis_type: "log",
      x_axis_label: xLabel,
      x_range: new Bokeh.Range1d({ start: xMin / 1.05, end: xMax * 1.05 }),
      y_range: new Bokeh.Range1d({ start: 0.1, end: 1 }),
    });
    for (const axis of [...plot.xaxes, ...plot.yaxes]) {
      axis.axis_label_text_font_style = "normal";
      // Plain numbers instead of powers of ten. A CustomJSTickFormatter would need eval, which the page forbids.
      axis.formatter.doFormat = (ticks) => ticks.map((tick) => String(Number(tick.toPrecision(3))));
      axis.formatter.format_graphics = Bokeh.TickFormatter.prototype.format_graphics;
    }
    const createSource = (role, columns) =>
      new Bokeh.ColumnDataSource({
        name: `${name}-${role}`,
        data: Object.fromEntries(columns.map((column) => [column, []])),
      });
    const bandColumns = ["sigmaLow", "sigmaHigh", "sigmaMuLow", "sigmaMuHigh"];
    const sources = {
      composite: createSource("composite", ["x", "median", "inside", ...bandColumns]),
      candidates: createSource("candidates", ["x", "median", "name", "color", "dash"]),
      records: createSource("records", ["x", "y", "label"]),
    };
    const toField = (field) => ({ field });
    const x = toField("x");
    const median = toField("median");
    for (const [band, alpha] of Object.entries({ sigma: 0.2, sigmaMu: 0.45 })) {
      const [y1, y2] = [`${band}Low`, `${band}High`].map(toField);
      plot.varea({ x, y1, y2, source: sources.composite, fill_color: colors[band], fill_alpha: alpha });
    }
    const candidates = plot.multi_line({
      xs: x,
      ys: median,
      source: sources.candidates,
      line_color: toField("color"),
      line_dash: toField("dash"),
      line_width: 1.2,
    });
    const markers = plot.scatter({ x, y: toField("y"), source: sources.records, line_color: null });
    const lineStyle = { x, source: sources.composite, line_color: colors.line, line_width: 2.5 };
    plot.line({ ...lineStyle, y: median, line_dash: [6, 4] });
    plot.line({ ...lineStyle, y: toField("inside") });
    const marker = new Bokeh.Span({ dimension: "height", line_color: colors.sigma, line_dash: "dotted" });
    plot.add_layout(marker);
    plot.add_tools(
      new Bokeh.HoverTool({ renderers: [candidates], tooltips: [["Candidate", "@name"]] }),
      new Bokeh.HoverTool({ renderers: [markers], tooltips: [[recordTooltips, "@label"]], limit: 3 }),
    );
    Bokeh.Plotting.show(plot, getElement(name));
    return { name, plot, sources, markers, marker };
  }

  // Show in `figure` the `points` at `x`, the `overlay` of records, and a vertical line at `selectedX`.
  function updateFigure({ name, plot, sources, markers, marker }, { x, points, overlay, selectedX, yLabel, caption }) {
    const scaleMedians = (band, sign) => points.map((point) => point.median * Math.exp(sign * point[band]));
    const composite = {
      x,
      median: points.map((point) => point.median),
      inside: points.map((point) => (point.isOutside ? NaN : point.median)),
      sigmaLow: scaleMedians("sigma", -1),
      sigmaHigh: scaleMedians("sigma", 1),
      sigmaMuLow: scaleMedians("sigmaMu", -1),
      sigmaMuHigh: scaleMedians("sigmaMu", 1),
    };
    const candidateMedians = data.candidates.map((_, index) => points.map((point) => point.candidates[index]));
    sources.composite.data = composite;
    sources.candidates.data = {
      x: data.candidates.map(() => x),
      median: candidateMedians,
      name: data.candidates,
      color: data.candidates.map((_, index) => getCandidateColor(index)),
      dash: data.candidates.map((_, index) => getCandidateDash(index)),
    };
    sources.records.data = overlay;
    const isDense = overlay.x.length > 200;
    markers.glyph.setv({ size: isDense ? 4 : 6, fill_alpha: isDense ? 0.3 : 0.7, fill_color: colors.line });
    const medians = composite.median.filter(Number.isFinite);
    const drawn = [composite.sigmaLow, composite.sigmaHigh, ...candidateMedians, overlay.y].flat().filter(Number.isFinite);
    plot.y_range.setv({
      start: Math.max(Math.min(...drawn), Math.min(...medians) * Math.exp(-MAX_OFFSET)) / 1.1,
      end: Math.min(Math.max(...drawn), Math.max(...medians) * Math.exp(MAX_OFFSET)) * 1.1,
    });
    for (const axis of plot.yaxes) axis.axis_label = yLabel;
    marker.location = selectedX;
    getElement(`${name}-caption`).textContent = caption;
  }

  // Return the indices of the records near `mag`, and near `rjb` if it is given, with a label of that window.
  function selectRecords(mag, rjb) {
    const { mag: halfWidth, factor, offset } = records.window;
    const [low, high] = rjb ? [(rjb + offset) / factor - offset, (rjb + offset) * factor - offset] : [0, axes.rjb.at(-1)];
    const indices = [...records.mag.keys()].filter(
      (index) => Math.abs(records.mag[index] - mag) <= halfWidth && records.rjb[index] >= low && records.rjb[index] <= high,
    );
    const distances = rjb ? `, Rjb ${Math.max(low, 0).toFixed(0)} to ${high.toFixed(0)} km` : "";
    return { indices, label: `M ${mag - halfWidth} to ${mag + halfWidth}${distances}` };
  }

  function describeRecords(count, windowLabel) {
    return count ? ` ${count.toLocaleString("en")} record${count > 1 ? "s" : ""} at ${windowLabel}` : ` No records at ${windowLabel}`;
  }

  // Interpolate `medians`, one for each distance of the grid, in log-log space at `rjb`.
  function interpolateMedian(medians, rjb) {
    const upper = Math.max(axes.rjb.findIndex((node) => node >= rjb), 1);
    const fraction = Math.log(rjb / axes.rjb[upper - 1]) / Math.log(axes.rjb[upper] / axes.rjb[upper - 1]);
    return medians[upper - 1] ** (1 - fraction) * medians[upper] ** fraction;
  }

  function buildAttenuation(selection) {
    const { name, label: yLabel } = imts[selection.imt];
    const points = axes.rjb.map((_, rjb) => getPoint({ ...selection, rjb }));
    const overlay = { x: [], y: [], label: [] };
    let caption = `${name} against distance.`;
    if (records) {
      const nearby = selectRecords(axes.mag[selection.mag]);
      const medians = points.map((point) => point.median);
      for (const index of nearby.indices.filter((index) => !Number.isNaN(getResidual(selection.imt, index)))) {
        // A logarithmic axis has no zero.
        const x = Math.max(records.rjb[index], axes.rjb[0]);
        const [event, station] = [records.event_id, records.station_id].map(({ codes, names }) => names[codes[index]]);
        overlay.x.push(x);
        overlay.y.push(interpolateMedian(medians, x) * Math.exp(getResidual(selection.imt, index)));
        overlay.label.push(`${event} (M ${records.mag[index]}), ${station}`);
      }
      caption += `${describeRecords(overlay.x.length, nearby.label)}.`;
    }
    return { x: axes.rjb, points, overlay, selectedX: axes.rjb[selection.rjb], yLabel, caption };
  }

  function buildSpectrum(selection) {
    const points = spectralIndices.map((imt) => getPoint({ ...selection, imt }));
    const overlay = { x: [], y: [], label: [] };
    let caption = `The spectrum at Rjb ${axes.rjb[selection.rjb]} km.`;
    if (records) {
      const nearby = selectRecords(axes.mag[selection.mag], axes.rjb[selection.rjb]);
      spectralIndices.forEach((imt, position) => {
        const residuals = nearby.indices.map((index) => getResidual(imt, index)).filter(Number.isFinite);
        if (!residuals.length) return;
        overlay.x.push(periods[position]);
        overlay.y.push(points[position].median * Math.exp(residuals.reduce((sum, value) => sum + value) / residuals.length));
        overlay.label.push(residuals.length);
      });
      const count = Math.max(0, ...overlay.label);
      caption += `${describeRecords(count, nearby.label)}${count ? ", as geometric means" : ""}.`;
    }
    return { x: periods, points, overlay, selectedX: imts[selection.imt].period, yLabel: data.spectrumLabel, caption };
  }

  // Create an element with a swatch that has the CSS `style`, followed by `text`.
  function createLabel(style, text) {
    const [label, swatch] = [document.createElement("span"), document.createElement("span")];
    swatch.className = "explorer-swatch";
    swatch.style.cssText = style;
    label.append(swatch, text);
    return label;
  }

  function updateTable(selection) {
    const point = getPoint(selection);
    getElement("scenario").textContent =
      `${imts[selection.imt].label}; ${data.fixedLabel}: sigma ${point.sigma.toFixed(3)}, sigma_mu ${point.sigmaMu.toFixed(3)}.` +
      (point.isOutside ? " This scenario is beyond the records." : "");
    const rows = [
      [`border-top: 3px solid ${colors.line}`, "Composite", point.median],
      ...data.candidates.map((candidate, index) => [
        `border-top: 2px ${getCandidateDash(index)} ${getCandidateColor(index)}`,
        candidate,
        point.candidates[index],
      ]),
    ];
    const body = getElement("table").tBodies[0];
    body.replaceChildren();
    for (const [style, label, median] of rows) {
      const row = body.insertRow();
      for (const content of [createLabel(style, label), formatNumber(median), formatNumber(median / point.median)]) {
        row.insertCell().append(content);
      }
      row.cells[0].className = "text";
    }
  }

  function updateExplorer() {
    const selection = Object.fromEntries(Object.keys(data.selection).map((name) => [name, Number(form.elements[name].value)]));
    for (const name of SLIDERS) {
      form.elements[`${name}-value`].value = form.elements[name].ariaValueText = axes[name][selection[name]];
    }
    updateFigure(attenuation, buildAttenuation(selection));
    if (spectrum) updateFigure(spectrum, buildSpectrum(selection));
    updateTable(selection);
  }

  const SLIDERS = ["mag", "vs30", "rjb"];
  const spectralIndices = [...imts.keys()].filter((index) => imts[index].period);
  const periods = spectralIndices.map((index) => imts[index].period);
  // A spectrum needs two periods. Its figure is removed first, since that changes the other's width.
  if (periods.length < 2) getElement("spectrum").parentElement.remove();
  const attenuation = createFigure("attenuation", "Rjb (km)", [axes.rjb[0], axes.rjb.at(-1)], "Record");
  const spectrum = periods.length > 1 && createFigure("spectrum", "Period (s)", [periods[0], periods.at(-1)], "Records");

  form.elements.imt.append(...imts.map(({ name }, index) => new Option(name, index)));
  form.elements.rake.append(...data.mechanisms.map((name, index) => new Option(name, index)));
  for (const name of SLIDERS) form.elements[name].max = axes[name].length - 1;
  for (const [name, index] of Object.entries(data.selection)) form.elements[name].value = index;
  const key = [
    [`border-top: 3px solid ${colors.line}`, "Composite median"],
    [`border-top: 3px dashed ${colors.line}`, "Beyond the records"],
    [`height: 0.8rem; opacity: 0.45; background: ${colors.sigmaMu}`, "± sigma_mu (epistemic)"],
    [`height: 0.8rem; opacity: 0.2; background: ${colors.sigma}`, "± sigma (aleatory)"],
  ];
  if (records) {
    const [shown, total] = [records.mag.length, records.totalCount].map((count) => count.toLocaleString("en"));
    const sample = shown === total ? "" : ` (a sample of ${shown} from ${total})`;
    key.push([`width: 6px; height: 6px; border-radius: 50%; background: ${colors.line}`, `Records, adjusted to the scenario${sample}`]);
  }
  getElement("key").append(...key.map(([style, text]) => createLabel(style, text)));
  form.addEventListener("input", updateExplorer);
  updateExplorer();

  if (window.frameElement) {
    new ResizeObserver(() => {
      window.frameElement.style.height = `${document.documentElement.offsetHeight}px`;
    }).observe(document.documentElement);
  }
})();
