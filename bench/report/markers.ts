/** Replaces what stands between `<!-- name -->` and `<!-- /name -->`. */
export function fillIn(page: string, name: string, content: string): string {
  const [opening, closing] = [`<!-- ${name} -->`, `<!-- /${name} -->`];
  const [from, to] = [page.indexOf(opening), page.indexOf(closing)];
  if (from < 0 || to < from) throw new Error(`the page lacks the markers ${opening} and ${closing}`);
  return `${page.slice(0, from)}${opening}\n\n${content}\n\n${page.slice(to)}`;
}
