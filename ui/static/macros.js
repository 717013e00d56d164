// The reader's macros: their list, and the form that edits one.

import { post, setup } from "./api.js";
import { fill, h, showDialog } from "./dom.js";
import { messageOf } from "./format.js";
import { editRecommendations } from "./recommendations.js";

export async function showMacros() {
  const list = h("div", { class: "macros" });
  const problem = h("p", { class: "danger", role: "alert" });
  const name = h("input", { autocomplete: "off", autofocus: "" });
  const text = h("textarea", { rows: 3 });
  /** @param {string} label @param {EventListener} onclick */
  const button = (label, onclick) => h("button", { type: "button", class: "borderless", onclick }, label);
  let replaceable = ""; // the macro that the reader chose to edit

  /** @param {{ name: string, text: string }} macro */
  async function store(macro) {
    try {
      setup.macros = await post("/macros", macro);
    } catch (error) {
      return fill(problem, messageOf(error));
    }
    if (macro.text) replaceable = name.value = text.value = "";
    draw();
  }

  function draw() {
    /** @param {[string, string]} macro */
    const row = ([key, value]) => [
      h("code", {}, `.${key}`),
      h("span", {}, value),
      button("Edit", () => ([replaceable, name.value, text.value] = [key, key, value])),
      button("Delete", () => store({ name: key, text: "" })),
    ];
    fill(list, Object.entries(setup.macros).map(row));
    fill(problem);
  }

  /** @param {Event} event */
  function save(event) {
    event.preventDefault(); // the dialog stays open
    const key = name.value.trim().replace(/^\./, "").toLowerCase();
    if (!text.value.trim()) return fill(problem, "The macro has no text.");
    if (key === replaceable || !Object.hasOwn(setup.macros, key)) return store({ name: key, text: text.value });
    const replace = button("Replace it", () => store({ name: key, text: text.value }));
    fill(problem, `You already have a macro named .${key}. `, replace);
  }

  draw();
  const hint = "Type a full stop, the name and a space. The normal template uses the first two, and the other .normal ones close open items. Words in square brackets, such as [size], are fields that Tab steps through.";
  const answer = await showDialog(
    "Your macros",
    [h("p", { class: "hint" }, hint), list, h("label", {}, "Name", name), h("label", {}, "Text", text), problem],
    [
      h("button", { class: "primary", onclick: save }, "Save macro"),
      h("button", {}, "Close"),
      h("span", { class: "grow" }),
      h("button", { class: "borderless", value: "recommendations" }, "The site's recommendations"),
    ],
  );
  if (answer === "recommendations") await editRecommendations();
}
