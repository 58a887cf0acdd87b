/** @jsxImportSource preact */
import type { ComponentChildren, VNode } from 'preact';
import type { FlowStage, ListenerReport } from '../../api-types.js';
import { count } from '../parts/format.js';
import { Card, Empty } from '../parts/parts.js';
import { stagesOf } from './stages.js';

/** Each band is as wide as what came in at its top, and as what passed at its bottom. */
function band(top: number, bottom: number): string {
  const half = (share: number): number => (share > 0 ? Math.max(0.4, 50 * share) : 0);
  return `${50 - half(top)},0 ${50 + half(top)},0 ${50 + half(bottom)},10 ${50 - half(bottom)},10`;
}

interface StepProps {
  title: string;
  setting: string;
  /** From 0 to 1, as is `passed`. */
  entered: number;
  passed: number;
  isBad?: boolean;
  children: ComponentChildren;
}

const Step = ({ title, setting, entered, passed, isBad, children }: StepProps): VNode => (
  <li>
    <div class="stage">
      <b>{title}</b>
      <div class="note">{setting}</div>
    </div>
    <svg viewBox="0 0 100 10" preserveAspectRatio="none" aria-hidden="true">
      <polygon class={isBad ? 'lost bad' : 'lost'} points={band(entered, entered)} />
      <polygon points={band(entered, passed)} />
    </svg>
    <div class="result">{children}</div>
  </li>
);

function Operators({ stages }: { stages: FlowStage[] }): VNode {
  const widest = Math.max(1, ...stages.flatMap((stage) => [stage.in, stage.out]));
  return (
    <ol class="funnel" aria-label="Operators">
      {stages.map((stage, index) => (
        <Step
          key={index}
          title={stage.name === 'rxjs' ? 'RxJS' : stage.name}
          setting={stage.name === 'rxjs' ? 'stock operators' : 'operator'}
          entered={stage.in / widest}
          passed={stage.out / widest}
        >
          <div class="loss note">{count(stage.in)} in</div>
          <b>{count(stage.out)}</b> out
        </Step>
      ))}
    </ol>
  );
}

function Deliveries({ report }: { report: ListenerReport }): VNode {
  const { received } = report;
  const stages = stagesOf(report);
  return (
    <ol class="funnel" aria-label="Deliveries">
      {stages.map(({ title, setting, losses, passed }, index) => (
        <Step
          key={title}
          title={title}
          setting={setting}
          entered={(stages[index - 1]?.passed ?? received) / received}
          passed={passed / received}
          isBad={losses.some(({ tone }) => tone === 'bad')}
        >
          <b>{count(passed)}</b>
          {index === stages.length - 1 && ' handled'}
          {losses.map((loss) => (
            <div key={loss.label} class={loss.tone === 'bad' ? 'loss bad-text' : 'loss note'}>
              −{count(loss.count)} {loss.label}
            </div>
          ))}
        </Step>
      ))}
    </ol>
  );
}

export function Funnel({ report }: { report: ListenerReport }): VNode {
  const { received, stages } = report;
  return (
    <Card title="Pipeline" note="What passed each stage, and what did not">
      {stages.length > 0 && (
        <>
          <h3>Values, through its operators</h3>
          <Operators stages={stages} />
          <h3>Deliveries, one for each event</h3>
        </>
      )}
      {received > 0 ? (
        <Deliveries report={report} />
      ) : stages[0]?.in ? (
        <Empty title="None yet">No event has come through its operators.</Empty>
      ) : (
        <Empty title="No events yet">Nothing has reached this listener since it was registered.</Empty>
      )}
    </Card>
  );
}
