// Only what is on show is built, so that the page stays quick. Text goes in as text alone.
const GROUPS_AT_ONCE = 30, ROWS_AT_ONCE = 10, OPEN_GROUPS = 3;
const sections = JSON.parse(document.getElementById("sections").textContent);
const filter = document.getElementById("filter");

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function showSome(parent, items, count, build, from = 0) {
  const to = from + count;
  parent.append(...items.slice(from, to).map((item, index) => build(item, from + index)));
  if (to < items.length) {
    const more = element("button", "", `Show more of the other ${(items.length - to).toLocaleString("en")}`);
    more.onclick = () => { more.remove(); showSome(parent, items, 4 * count, build, to); };
    parent.append(more);
  }
}

function buildRow(cells) {
  const row = element("div", "row", "");
  const styles = ["test", "", "quiet", "command"];
  row.append(...cells.map((text, index) => element("div", styles[index], text)));
  return row;
}

function buildGroup([cause, style, rows], isOpen) {
  const group = element("details", style, "");
  group.open = isOpen;
  group.append(element("summary", "", `${rows.length.toLocaleString("en")} × ${cause}`));
  showSome(group, rows, ROWS_AT_ONCE, buildRow);
  return group;
}

function matching(groups, words) {
  if (!words.length) return groups;
  const matches = (cause, row) => {
    const text = `${cause} ${row.join(" ")}`.toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return groups
    .map(([cause, style, rows]) => [cause, style, rows.filter((row) => matches(cause, row))])
    .filter(([, , rows]) => rows.length);
}

function show() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const lists = document.getElementById("lists");
  lists.replaceChildren();
  for (const { title, groups } of sections) {
    const shown = matching(groups, words);
    if (!shown.length) continue;
    const section = element("section", "", "");
    const isOpen = (group, index) => index < OPEN_GROUPS && (words.length > 0 || group[1] === "bad");
    section.append(element("h2", "", title));
    showSome(section, shown, GROUPS_AT_ONCE, (group, index) => buildGroup(group, isOpen(group, index)));
    lists.append(section);
  }
  if (!lists.children.length) lists.append(element("p", "quiet", "Nothing matches."));
}

// A link can carry a filter, as in report.html#filter=dgrad+fp16.
filter.value = new URLSearchParams(location.hash.slice(1)).get("filter") ?? "";
filter.oninput = show;
show();
