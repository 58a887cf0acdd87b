/** @jsxImportSource preact */
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import type { Sample } from '../../api-types.js';
import { compact, timeOfDay } from './format.js';
import { Card } from './parts.js';
import type { Theme } from '../frame/theme.js';

export interface ChartSpec {
  title: string;
  format?: (value: number) => string;
  /** The axis's label at zero, if that is not `0`. */
  zero?: string;
  /** The first is filled. The second is dashed, so that the two differ by more than colour. A missing value is a gap. */
  series: {
    label: string;
    value: (sample: Sample) => number | undefined;
    colour: 'accent' | 'bad' | 'warn' | 'muted';
  }[];
}

const HEIGHT = 148;
const MIN_SPAN_S = 30;
/** Counts have no halves. */
const STEPS = Array.from({ length: 12 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();

function optionsFor(
  { series, format = compact, zero = '0' }: ChartSpec,
  element: HTMLElement,
): uPlot.Options {
  const style = getComputedStyle(element);
  const colour = (name: string): string => style.getPropertyValue(`--${name}`);
  const axis = { stroke: colour('muted'), font: `11px ${style.fontFamily}`, ticks: { show: false } };
  return {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [8, 12, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, sync: { key: 'overview' } },
    scales: {
      x: { range: (_, min, max) => [Math.min(min, max - MIN_SPAN_S), max] },
      y: { range: (_, __, max) => [0, Math.max(1, max) * 1.1] },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 84,
        grid: { show: false },
        // A label at the very edge would be cut off.
        values: (plot, ticks) =>
          ticks.map((seconds) =>
            plot.valToPos(seconds, 'x') > plot.bbox.width / uPlot.pxRatio - 16
              ? ''
              : timeOfDay(seconds * 1000),
          ),
      },
      {
        ...axis,
        size: 50,
        space: 26,
        incrs: STEPS,
        grid: { stroke: colour('line'), width: 1 },
        values: (_, ticks) => ticks.map((value) => (value === 0 ? zero : format(value))),
      },
    ],
    series: [
      {},
      ...series.map((line, index) => ({
        stroke: colour(line.colour),
        width: 1.5,
        points: { show: false },
        ...(index === 0
          ? { fill: `${colour(line.colour)}22` }
          : { dash: [4, 4].map((px) => px * devicePixelRatio) }),
      })),
    ],
  };
}

/** The legend gives the latest values, or those under the pointer. */
function Chart({ spec, samples, theme }: { spec: ChartSpec; samples: Sample[]; theme: Theme }): VNode {
  const { title, series, format = compact } = spec;
  const holder = useRef<HTMLDivElement>(null);
  const [plot, setPlot] = useState<uPlot>();
  const [pointed, setPointed] = useState<number | null>();

  useEffect(() => {
    const element = holder.current!;
    const hooks = { setLegend: [({ legend }: uPlot): void => setPointed(legend.idx)] };
    const made = new uPlot({ ...optionsFor(spec, element), hooks }, [[], ...series.map(() => [])], element);
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    setPlot(made);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [spec, theme]);

  useEffect(() => {
    const lines = series.map(({ value }) => samples.map((sample) => value(sample) ?? null));
    plot?.setData([samples.map(({ time }) => time / 1000), ...lines]);
  }, [plot, samples]);

  const shown = samples.at(pointed ?? -1);
  const text = (value: number | undefined): string => (value === undefined ? '–' : format(value));
  const legend = series.map(({ label, value, colour }, index) => (
    <span key={label} class={`legend ${colour} ${index > 0 ? 'dashed' : ''}`}>
      {label} <b>{text(shown && value(shown))}</b>
    </span>
  ));
  const peaks = series.map(({ label, value }) => {
    const known = samples.flatMap((sample) => value(sample) ?? []);
    return known.length === 0 ? `${label} is not known` : `${label} peaked at ${format(Math.max(...known))}`;
  });
  return (
    <Card title={title} note={legend}>
      <div class="chart">
        <div ref={holder} role="img" aria-label={`${title}: ${peaks.join('; ')}`} />
        {samples.length < 2 && <p class="note">Collecting samples…</p>}
      </div>
    </Card>
  );
}

export const Charts = ({
  specs,
  ...rest
}: {
  specs: ChartSpec[];
  samples: Sample[];
  theme: Theme;
}): VNode => (
  <div class="charts">
    {specs.map((spec) => (
      <Chart key={spec.title} spec={spec} {...rest} />
    ))}
  </div>
);
