/** @jsxImportSource preact */
import type { VNode } from 'preact';
import type { ListenerReport } from '../../api-types.js';
import { count } from '../parts/format.js';
import { Card, Empty } from '../parts/parts.js';
import { pipeBands, stepBands, type Band, type Remainder } from './stages.js';

/** Each band is as wide as what came in at its top, and as what passed at its bottom. */
function outline(top: number, bottom: number): string {
  const half = (share: number): number => (share > 0 ? Math.max(0.4, 50 * share) : 0);
  return `${50 - half(top)},0 ${50 + half(top)},0 ${50 + half(bottom)},10 ${50 - half(bottom)},10`;
}

const tones: Record<Remainder['kind'], string> = { lost: 'bad-text', 'left out': 'note', there: 'there' };

function Step({ band, widest }: { band: Band; widest: number }): VNode {
  const { title, setting, counts, remainders } = band;
  const [entered, passed] = [counts.in / widest, counts.out / widest];
  const isBad = remainders.some(({ kind }) => kind === 'lost');
  return (
    <li>
      <div class="stage">
        <b>{title}</b>
        <div class="note">{setting}</div>
        {counts.replaced > 0 && <div class="note">replaced {count(counts.replaced)} with newer ones</div>}
      </div>
      <svg viewBox="0 0 100 10" preserveAspectRatio="none" aria-hidden="true">
        <polygon class={isBad ? 'lost bad' : 'lost'} points={outline(entered, entered)} />
        <polygon points={outline(entered, passed)} />
      </svg>
      <div class="result">
        <div class="loss note">{count(counts.in)} in</div>
        {remainders.map((remainder) => (
          <div key={remainder.label} class={`loss ${tones[remainder.kind]}`}>
            {remainder.kind !== 'there' && '−'}
            {count(remainder.count)} {remainder.label}
          </div>
        ))}
        <b>{count(counts.out)}</b> out
      </div>
    </li>
  );
}

const Steps = ({ label, bands, widest }: { label: string; bands: Band[]; widest: number }): VNode => (
  <ol class="funnel" aria-label={label}>
    {bands.map((band) => (
      <Step key={band.place} band={band} widest={widest} />
    ))}
  </ol>
);

export function Funnel({ report }: { report: ListenerReport }): VNode {
  const [pipe, steps] = [pipeBands(report), stepBands(report)];
  const widest = Math.max(...[...pipe, ...steps].flatMap(({ counts }) => [counts.in, counts.out]));
  return (
    <Card title="Pipeline" note="What came to each step, and what became of it">
      {widest === 0 ? (
        <Empty title="No events yet">Nothing has reached this listener since it was registered.</Empty>
      ) : (
        <>
          {pipe.length > 0 && (
            <>
              <h3>Its pipe</h3>
              <Steps label="Operators" bands={pipe} widest={widest} />
              <h3>Its options and its handler</h3>
            </>
          )}
          <Steps label="Steps" bands={steps} widest={widest} />
          {report.steps.some(({ name }) => name === 'retry') && (
            <p class="more">
              A value that is tried again passes through Retry, and comes to the last steps once more.
            </p>
          )}
        </>
      )}
    </Card>
  );
}
