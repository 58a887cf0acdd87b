/** A fault, as edits to the product's source. */
export interface Mutant {
  name: string;
  /** The claim that is tried first. */
  suspect: string;
  /** In `replace`, `$&` stands for what was found. */
  edits: [file: string, find: string, replace: string][];
}

/** Returns the new text of each file that changes. Throws unless each edit finds exactly one place. */
export function plant({ name, edits }: Mutant, read: (file: string) => string) {
  const changed = new Map<string, string>();
  for (const [file, find, replace] of edits) {
    const parts = (changed.get(file) ?? read(file)).split(find);
    if (parts.length !== 2) {
      throw new Error(
        `The mutant '${name}' no longer applies: src/${file} has ${parts.length - 1} of: ${find}`,
      );
    }
    changed.set(file, parts.join(replace.split('$&').join(find)));
  }
  return changed;
}

/** A fault of one edit. */
export const fault = (name: string, suspect: string, ...edit: Mutant['edits'][number]): Mutant => ({
  name,
  suspect,
  edits: [edit],
});
