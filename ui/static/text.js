// Comparing and merging report text.

/** Which words of each list belong to a longest common subsequence. */
export function commonWords(before, after) {
  const width = after.length + 1;
  const lengths = new Uint16Array((before.length + 1) * width);
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      lengths[i * width + j] =
        before[i] === after[j]
          ? lengths[(i + 1) * width + j + 1] + 1
          : Math.max(lengths[(i + 1) * width + j], lengths[i * width + j + 1]);
    }
  }
  const kept = { before: new Set(), after: new Set() };
  for (let i = 0, j = 0; i < before.length && j < after.length; ) {
    if (before[i] === after[j]) {
      kept.before.add(i++);
      kept.after.add(j++);
    } else if (lengths[(i + 1) * width + j] >= lengths[i * width + j + 1]) i++;
    else j++;
  }
  return kept;
}

/** Sentences, each with the white space that follows it. */
const pieces = (text) => text.match(/\S[^]*?(?:[.!?](?=\s|$)|(?=\n)|$)\s*/g) ?? [];
const sentences = (text) => pieces(text).map((piece) => piece.trim());

/**
 * Carries a change of draft into the reader's text. A sentence goes only if it is still the old
 * draft's, word for word. One that the reader struck out does not come back, nor does its denial
 * in other words: `denials` gives the findings that each drafted sentence denies.
 */
export function mergeDrafts(oldDraft, newDraft, text, denials = {}) {
  if (text.trim() === oldDraft) return newDraft;
  const [old, fresh] = [sentences(oldDraft), sentences(newDraft)];
  const merged = pieces(text).filter(
    (piece) => !old.includes(piece.trim()) || fresh.includes(piece.trim()),
  );
  const typed = sentences(text);
  const struck = old.filter((one) => !typed.includes(one)).flatMap((one) => denials[one] ?? []);
  const isNews = (one) => !old.includes(one) && !denials[one]?.some((name) => struck.includes(name));
  let position = 0;
  for (const sentence of fresh) {
    const found = merged.findIndex((piece) => piece.trim() === sentence);
    if (found >= 0) position = found + 1;
    else if (isNews(sentence)) merged.splice(position++, 0, sentence);
  }
  return merged
    .map((piece, index) => (/\s$/.test(piece) || index === merged.length - 1 ? piece : `${piece} `))
    .join("");
}
