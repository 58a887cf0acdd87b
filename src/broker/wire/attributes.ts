const PATH_CHARACTER = String.raw`(?:[\w.~!$&'()*+,;=:@/?-]|%[\da-f]{2})`;
const NAME_CHARACTER = String.raw`(?:[\w.~!$&'()*+,;=-]|%[\da-f]{2})`;
const AUTHORITY = String.raw`(?:(?:${NAME_CHARACTER}|:)*@)?(?:\[[\da-f:.]+\]|${NAME_CHARACTER}*)(?::\d*)?`;

/** RFC 3986: a scheme or else no colon in the first segment, an authority or none, and the rest. */
const URI_REFERENCE = new RegExp(
  String.raw`^(?:[a-z][a-z\d+.-]*:|(?![^/?#]*:))(?://${AUTHORITY}(?=[/?#]|$)|(?!//))` +
    `${PATH_CHARACTER}*(?:#${PATH_CHARACTER}*)?$`,
  'i',
);

/** CloudEvents wants a `source` to be a URI reference. Any other text is percent-encoded until it is one. */
export function asUriReference(text: string): string {
  if (URI_REFERENCE.test(text)) return text;
  const encoded = encodeURI(text);
  return URI_REFERENCE.test(encoded) ? encoded : encodeURIComponent(text);
}

/** A year past 9999 is no RFC 3339, but it is what `toISOString` writes. */
const TIMESTAMP =
  /^((?:[+-]\d\d)?\d{4}-\d\d-(\d\d))[t ]((?:[01]\d|2[0-3]):\d\d):(\d\d)(\.\d+)?(z|[+-]\d\d:\d\d)$/i;

/** Reads RFC 3339, or gives NaN. `Date.parse` alone takes "1" and 30 February, and no leap second. */
export function parseTimestamp(text: string): number {
  const [, date, day, minute, second, fraction = '', zone] = TIMESTAMP.exec(text) ?? [];
  if (!zone || (Number(day) > 28 && new Date(date!).getUTCDate() !== Number(day))) return NaN;
  // JavaScript's time has no leap seconds, so one counts as the last instant of its minute.
  return Date.parse(
    `${date}T${minute}:${second === '60' ? '59.999' : second + fraction}${zone.toUpperCase()}`,
  );
}
