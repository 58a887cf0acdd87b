import { percentile } from './measure.js';

const median = (values) => percentile(values, 0.5);
const digits = (value) => Number(value.toPrecision(value >= 100 ? 3 : 2)).toLocaleString('en-US');

/**
 * A row's result. With a peer it is the median of the ratios within each round, which cancels most of
 * what else the machine was doing. Its range leaves out the highest and the lowest tenth of the rounds.
 */
export function summarise(row, ours, peer) {
  const { work, figure = 'cpu', unit = 'x' } = row;
  const values = ours.map((sample, round) => sample[figure] / (peer?.[round][figure] ?? 1));
  const range = [percentile(values, 0.1), percentile(values, 0.9)];
  const ofBoth = (name) =>
    peer?.[0][name] === undefined
      ? []
      : [ours, peer].map((samples) => median(samples.map((sample) => sample[name])));
  return {
    work,
    peer: row.peerName ?? row.peer?.contender,
    value: median(values),
    range,
    unit,
    isTie: !!peer && range[0] <= 1 && range[1] >= 1,
    cpu: ofBoth('cpu'),
    allocated: ofBoth('allocated'),
  };
}

export function markdownTable(results) {
  const lines = results.map(({ work, peer = '', value, range, unit, isTie, cpu, allocated }) => {
    const amount = `${digits(value)}${unit === 'x' ? '' : ' '}${unit}`;
    const [low, high] = range.map(digits);
    const result = `${amount}${low === high ? '' : ` (${low}–${high})`}${isTie ? ', a tie' : ''}`;
    return [work, peer, result, ...[cpu, allocated].map((both) => both.map(digits).join('/'))];
  });
  const head = ['work', 'peer', 'result (range)', 'CPU ns, ours/theirs', 'bytes allocated'];
  const widths = head.map((title, column) =>
    Math.max(title.length, ...lines.map((line) => line[column].length)),
  );
  return [head, widths.map((width) => '-'.repeat(width)), ...lines]
    .map((line) => `| ${line.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`)
    .join('\n');
}

/** The ratios of CPU time to another contender's, as bars from 1x on a log scale, each with its range. */
export function svgChart(results) {
  const bars = results.filter(({ allocated }) => allocated.length > 0);
  const x = (ratio) => Math.round(650 + 36 * Math.log2(ratio));
  const bottom = 44 + bars.length * 26;
  const text = (left, top, words, anchor) =>
    `<text x="${left}" y="${top}" text-anchor="${anchor}">${words.replaceAll('`', '')}</text>`;
  const shapes = [
    text(440, 20, "Headgate's CPU time as a ratio to the peer's, with its range. Left is faster.", 'middle'),
    ...[1 / 64, 1 / 16, 1 / 4, 1, 4, 16].flatMap((ratio) => [
      `<path d="M${x(ratio)} 34V${bottom}" stroke="${ratio === 1 ? '#555' : '#ddd'}"/>`,
      text(x(ratio), bottom + 16, `${digits(ratio)}x`, 'middle'),
    ]),
    ...bars.flatMap(({ work, peer, value, range, isTie }, index) => {
      const top = 44 + index * 26;
      const colour = isTie ? '#999' : value < 1 ? '#2a7ab0' : '#c8641e';
      return [
        text(10, top + 12, `${work} / ${peer}`, 'start'),
        `<path d="M${x(1)} ${top + 8}H${x(value)}" stroke="${colour}" stroke-width="14"/>`,
        `<path d="M${x(range[0])} ${top + 8}H${x(range[1])}" stroke="#111" stroke-width="2"/>`,
        text(870, top + 12, `${digits(value)}x`, 'end'),
      ];
    }),
  ];
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 880 ${bottom + 28}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="#fff"/>
${shapes.join('\n')}
</svg>
`;
}
