// A small pipe for each pipeable operator of RxJS.
import * as rx from 'rxjs';
import * as rxOperators from 'rxjs/operators';
import { VirtualClock } from '../../src/testing/virtual-clock.js';

/** `f` stands for a function of the user's, and throws for the event that is to fail. */
export function rowsFor(clock, f) {
  const after = (ms) => rx.timer(ms, clock);
  const ticks = (ms) => rx.interval(ms, clock).pipe(rx.take(Math.ceil(200 / ms)));
  const work = (e) => after(e.ms).pipe(rx.map(() => ({ ...f(e) })));
  const mixed = (e) => (e.ms % 3 ? work(e) : rx.defer(() => rx.of(f(e))));
  const each = rx.mergeMap((window: any) => window.pipe(rx.toArray()));
  const half = (e) => f(e).ms % 2 === 0;
  const side = rx.concat(rx.of('side'), rx.NEVER);
  const connected = (connectable) => rx.pipe(connectable, rx.refCount());
  const twoWays = (shared) =>
    rx.merge(
      shared.pipe(rx.filter(half), rx.concatMap(work)),
      shared.pipe(
        rx.filter((e: any) => e.ms % 2),
        rx.bufferCount(2),
      ),
    );
  const pairs = rx.map((e) => rx.of(e));
  const ends = rx.take(4);
  return {
    audit: [rx.audit((e: any) => after(f(e).ms))],
    auditTime: [rx.auditTime(7, clock)],
    'auditTime, in windows': [
      rx.windowCount(3),
      rx.mergeMap((window: any) => window.pipe(rx.auditTime(7, clock))),
    ],
    buffer: [rx.buffer(ticks(15))],
    bufferCount: [rx.bufferCount(3)],
    'bufferCount, overlapping': [rx.bufferCount(3, 1)],
    'bufferCount, with gaps': [rx.bufferCount(2, 3)],
    bufferTime: [rx.bufferTime(15, clock)],
    'bufferTime, overlapping': [rx.bufferTime(20, 7, clock)],
    'bufferTime, with a size': [rx.bufferTime(15, null, 2, clock)],
    bufferToggle: [rx.bufferToggle(ticks(9), (n: number) => after(n % 2 ? 4 : 25))],
    bufferWhen: [rx.bufferWhen(() => after(15))],
    catchError: [rx.concatMap((e) => work(e).pipe(rx.catchError((error) => rx.throwError(() => error))))],
    'catchError, further down': [rx.concatMap(work), rx.catchError((_, caught) => caught)],
    combineAll: [ends, pairs, rx.combineAll()],
    combineLatest: [rxOperators.combineLatest(side)],
    combineLatestAll: [ends, pairs, rx.combineLatestAll()],
    combineLatestWith: [rx.combineLatestWith(after(10).pipe(rx.concatWith(rx.NEVER)))],
    concat: [rxOperators.concat(rx.of('end'))],
    concatAll: [rx.map(work), rx.concatAll()],
    concatMap: [rx.concatMap(mixed)],
    'concatMap, whose project throws': [rx.concatMap((e) => work(f(e)))],
    'concatMap, nested': [rx.concatMap((e) => rx.forkJoin([work(e), work(e).pipe(rx.mergeMap(work))]))],
    concatMapTo: [rx.concatMapTo(after(5))],
    concatWith: [rx.concatWith(rx.of('end'))],
    connect: [rx.connect(twoWays)],
    count: [rx.count(half)],
    debounce: [rx.debounce((e: any) => after(f(e).ms))],
    debounceTime: [rx.debounceTime(7, clock)],
    defaultIfEmpty: [rx.defaultIfEmpty('none')],
    delay: [rx.delay(7, clock)],
    delayWhen: [rx.delayWhen(work)],
    dematerialize: [rx.map((value) => ({ kind: 'N', value })), rx.dematerialize()],
    distinct: [rx.distinct((e: any) => f(e).ms)],
    distinctUntilChanged: [
      rx.distinctUntilChanged(
        (a, b) => a === b,
        (e: any) => f(e).key,
      ),
    ],
    distinctUntilKeyChanged: [rx.distinctUntilKeyChanged<any, any>('key')],
    elementAt: [rx.elementAt(2, 'none')],
    endWith: [ends, rx.endWith('end')],
    every: [rx.every((e: any) => f(e).ms < 19)],
    exhaust: [rx.map(work), rx.exhaust()],
    exhaustAll: [rx.map(work), rx.exhaustAll()],
    exhaustMap: [rx.exhaustMap(work)],
    'exhaustMap, whose project throws': [rx.exhaustMap((e) => work(f(e)))],
    expand: [rx.expand((e: any) => (e.again ? rx.EMPTY : work({ ...e, again: true })))],
    'expand, one at a time': [rx.expand((e: any) => (e.again ? rx.EMPTY : work({ ...e, again: true })), 1)],
    filter: [rx.filter(half)],
    finalize: [rx.bufferTime(15, clock), rx.finalize(() => {})],
    find: [rx.find((e: any) => f(e).ms > 15)],
    'find, before work': [rx.find((e: any) => f(e).ms > 19), rx.delay(3, clock)],
    findIndex: [rx.findIndex((e: any) => f(e).ms > 15)],
    first: [rx.first(half, 'none')],
    flatMap: [rx.flatMap(work)],
    groupBy: [rx.groupBy((e: any) => e.key), rx.mergeMap((group: any) => group.pipe(rx.concatMap(work)))],
    'groupBy, whose key throws': [
      rx.groupBy((e: any) => f(e).key),
      rx.mergeMap((group: any) => group.pipe(rx.delay(9, clock), rx.bufferCount(2))),
    ],
    'groupBy, with a duration': [
      rx.groupBy((e: any) => e.key, { duration: (group) => group.pipe(rx.debounceTime(9, clock)) }),
      rx.mergeMap((group: any) => group.pipe(rx.concatMap(work), rx.toArray())),
    ],
    'groupBy, with a share': [
      rx.groupBy((e: any) => e.key),
      rx.mergeMap((group: any) => group.pipe(rx.concatMap(work), rx.share())),
    ],
    ignoreElements: [rx.concatMap(work), rx.ignoreElements()],
    isEmpty: [rx.isEmpty()],
    last: [rx.last(half, 'none')],
    map: [rx.map(f)],
    mapTo: [rx.mapTo(1)],
    materialize: [rx.materialize()],
    max: [rx.max((a: any, b: any) => a.ms - b.ms)],
    merge: [rxOperators.merge(ticks(30))],
    mergeAll: [rx.map(work), rx.mergeAll(2)],
    mergeMap: [rx.mergeMap(mixed)],
    'mergeMap, two at a time': [rx.mergeMap(mixed, 2)],
    'mergeMap, whose project throws': [rx.mergeMap((e) => work(f(e)), 2)],
    mergeMapTo: [rx.mergeMapTo(after(5))],
    mergeScan: [rx.mergeScan((_, e) => work(e), null, 1)],
    mergeWith: [rx.mergeWith(ticks(30).pipe(rx.map(() => ({ ms: 3 })))), rx.concatMap(work)],
    min: [rx.min((a: any, b: any) => a.ms - b.ms)],
    multicast: [rx.multicast(() => new rx.Subject(), twoWays)],
    observeOn: [rx.observeOn(clock, 5)],
    onErrorResumeNext: [rxOperators.onErrorResumeNext(rx.of('end'))],
    onErrorResumeNextWith: [rx.onErrorResumeNextWith(rx.of('end'))],
    pairwise: [rx.pairwise(), rx.map(([, e]) => e)],
    partition: [
      (source) => {
        const [even, odd] = rx.partition(source, (e: any) => e.ms % 2 === 0);
        return rx.merge(even.pipe(rx.concatMap(work)), odd.pipe(rx.bufferTime(15, clock)));
      },
    ],
    pluck: [rx.map((e) => ({ e })), rx.pluck('e')],
    publish: [rx.concatMap(work), connected(rx.publish())],
    publishBehavior: [rx.concatMap(work), connected(rx.publishBehavior('first'))],
    publishLast: [connected(rx.publishLast())],
    publishReplay: [rx.concatMap(work), connected(rx.publishReplay(1))],
    race: [rxOperators.race(after(300))],
    raceWith: [rx.concatMap(work), rx.raceWith(rx.NEVER)],
    reduce: [rx.reduce((all: any, e) => [...all, f(e)], [])],
    refCount: [connected(rx.publish()), rx.concatMap(work)],
    repeat: [rx.take(2), rx.repeat(9), rx.concatMap(work)],
    repeatWhen: [rx.take(2), rx.repeatWhen((done) => done.pipe(rx.delay(6, clock), rx.take(9)))],
    retry: [rx.concatMap(work), rx.retry()],
    'retry, after a pause': [rx.concatMap(work), rx.retry({ delay: () => after(20) })],
    retryWhen: [rx.concatMap(work), rx.retryWhen((errors) => errors.pipe(rx.delay(20, clock)))],
    sample: [rx.sample(ticks(7))],
    sampleTime: [rx.sampleTime(7, clock)],
    scan: [rx.scan((sum: any, e: any) => ({ total: sum.total + f(e).ms, e }), { total: 0 })],
    sequenceEqual: [rx.sequenceEqual(rx.of(1, 2), () => true)],
    share: [rx.concatMap(work), rx.share(), rx.bufferCount(2), rx.share(), twoWaysOfBuffers],
    shareReplay: [rx.concatMap(work), rx.shareReplay({ bufferSize: 1, refCount: true })],
    single: [rx.single((e: any) => e.id === 0)],
    skip: [rx.skip(2)],
    skipLast: [rx.skipLast(2)],
    skipUntil: [rx.skipUntil(after(20))],
    skipWhile: [rx.skipWhile(half)],
    startWith: [rx.startWith({ ms: 9 }), rx.concatMap(work)],
    subscribeOn: [rx.subscribeOn(clock), rx.concatMap(work)],
    switchAll: [rx.map(work), rx.switchAll()],
    switchMap: [rx.switchMap(work)],
    'switchMap, after a debounce': [rx.debounceTime(4, clock), rx.switchMap(work)],
    switchMapTo: [rx.switchMapTo(after(5))],
    switchScan: [rx.switchScan((_, e) => work(e), null)],
    take: [rx.concatMap(work), rx.take(3)],
    takeLast: [rx.takeLast(2)],
    takeUntil: [rx.concatMap(work), rx.takeUntil(after(60))],
    takeWhile: [rx.takeWhile((e: any) => f(e).ms < 19, true)],
    tap: [rx.tap(f)],
    throttle: [rx.throttle((e: any) => after(e.ms))],
    throttleTime: [rx.throttleTime(7, clock)],
    'throttleTime, trailing': [rx.throttleTime(7, clock, { leading: true, trailing: true })],
    'throttleTime, only trailing': [rx.throttleTime(7, clock, { leading: false, trailing: true })],
    throwIfEmpty: [rx.throwIfEmpty()],
    timeInterval: [rx.timeInterval(clock)],
    timeout: [rx.concatMap(work), rx.timeout({ each: 5000, scheduler: clock })],
    timeoutWith: [rx.timeoutWith(11, rx.of('late'), clock)],
    timestamp: [rx.timestamp(clock)],
    toArray: [rx.concatMap(work), rx.toArray()],
    window: [rx.window(ticks(15)), each],
    windowCount: [rx.windowCount(3), each],
    'windowCount, overlapping': [rx.windowCount(3, 1), each],
    windowTime: [rx.windowTime(15, clock), each],
    windowToggle: [rx.windowToggle(ticks(9), (n: number) => after(n % 2 ? 4 : 25)), each],
    'windowTime, twice': [rx.windowTime(15, clock), each, rx.windowTime(15, clock), each],
    windowWhen: [rx.windowWhen(() => after(15)), each],
    withLatestFrom: [rx.withLatestFrom(side), rx.map(([e]) => f(e))],
    zip: [rxOperators.zip(ticks(9))],
    zipAll: [ends, pairs, rx.zipAll()],
    zipWith: [rx.zipWith(ticks(9))],
  } as Record<string, any[]>;
}

const twoWaysOfBuffers = (shared) => rx.merge(shared, shared.pipe(rx.delay(0, rx.queueScheduler)));

/** These give no sign that they keep a value, so the first that they keep count as done too early. */
export const SILENT = ['sample', 'sampleTime', 'skipLast', 'publishLast'];

export const names = Object.keys(rowsFor(new VirtualClock(), (e) => e));
