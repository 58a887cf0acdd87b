/** How the bindings for Kafka, HTTP and AMQP mark a header as an attribute. */
const ATTRIBUTE_HEADER = /^(?:ce[_-]|cloudevents[_:])([a-z\d]+)$/i;

const decoder = new TextDecoder('utf-8', { fatal: true });

/**
 * The envelope of a message in CloudEvents' binary mode, whose attributes are headers and whose body is the
 * data. Nothing if it is not in that mode.
 */
export function binaryEnvelope(
  body: Uint8Array,
  headers: Readonly<Record<string, string>>,
): Record<string, unknown> | undefined {
  const attributes: Record<string, string> = {};
  for (const [name, value] of Object.entries(headers)) {
    const attribute = /^content-type$/i.test(name) ? 'datacontenttype' : ATTRIBUTE_HEADER.exec(name)?.[1];
    if (attribute) attributes[attribute.toLowerCase()] = value;
  }
  const { specversion, datacontenttype } = attributes;
  if (specversion === undefined || /^application\/cloudevents/i.test(datacontenttype ?? '')) return undefined;
  return { ...attributes, data: dataOf(body, datacontenttype), data_base64: undefined };
}

/** JSON is parsed, and UTF-8 text is a string. Anything else stays bytes, since its type does not say more. */
function dataOf(body: Uint8Array, contentType = ''): unknown {
  if (body.length === 0) return undefined;
  if (/^[^;]*[/+]json\s*(;|$)/i.test(contentType)) return JSON.parse(decoder.decode(body));
  const isText = /^text\//i.test(contentType) && !/charset=(?!"?(utf-8|us-ascii))/i.test(contentType);
  return isText ? decoder.decode(body) : Uint8Array.from(body);
}
