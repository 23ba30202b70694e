// Draws the user's texts, and marks words in them. Text enters the page only as text nodes, never as markup.

const BLOCKS = "p, li, div, h4, pre, th, td, blockquote";
const TAGS = new Set([...BLOCKS.split(", "), ..."ul ol table thead tbody tr hr em strong s u code small span".split(" ")]);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

const drawNode = (node) => (typeof node === "string" ? node : element(TAGS.has(node[0]) ? node[0] : "span", "", node.slice(1).map(drawNode)));
const drawText = ({ text, nodes }) => (nodes ? element("div", "text formatted", nodes.map(drawNode)) : element("p", "text", text));

/** All the text of an element, with a line for each block, and where each of its text nodes starts. */
function readText(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const starts = new Map();
  let text = "";
  for (let last; walker.nextNode(); ) {
    const block = walker.currentNode.parentElement.closest(BLOCKS);
    if (text && block !== last) text += "\n";
    last = block;
    starts.set(walker.currentNode, text.length);
    text += walker.currentNode.data;
  }
  return { text, starts };
}

/** `find` gives the ranges to mark in the element's text. They may overlap. */
function markWords(root, find, className) {
  const { text, starts } = readText(root);
  const isMarked = new Uint8Array(text.length);
  for (const [start, end] of find(text)) isMarked.fill(1, start, end);
  for (const [node, offset] of starts) {
    const flags = isMarked.subarray(offset, offset + node.length).join("");
    if (!flags.includes("1")) continue;
    const pieces = [...flags.matchAll(/0+|1+/g)].map(({ 0: run, index }) => {
      const piece = node.data.slice(index, index + run.length);
      return run[0] === "1" ? element("mark", className, piece) : piece;
    });
    node.replaceWith(...pieces);
  }
  return root;
}

/** What a typed word matches, whichever kind of quotation mark or dash either has. */
function searchPattern(term) {
  const alike = ["'‘’ʼ", '"“”„', "-‐‑–—−"];
  const characters = [...term].map((character) => {
    const group = alike.find((each) => each.includes(character));
    return group ? `[${group}]` : character.replace(/[\\^$.*+?()[\]{}|/]/, "\\$&");
  });
  return new RegExp(characters.join(""), "giu");
}

function markMatches(root, patterns) {
  const find = (text) => patterns.flatMap((pattern) => [...text.matchAll(pattern)].map(({ 0: match, index }) => [index, index + match.length]));
  return patterns.length ? markWords(root, find, "found") : root;
}
