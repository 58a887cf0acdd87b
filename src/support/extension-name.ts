/** CloudEvents allows only lower-case letters and digits in a name, and B3 and Jaeger use dashes. */
export const extensionName = (field: string): string => field.toLowerCase().replace(/[^a-z0-9]/g, '');
