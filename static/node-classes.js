// Adds, removes and orders a site's node classes, and takes up what the preview suggests for them.
document.addEventListener("click", ({ target }) => {
  const list = document.getElementById("node-classes");
  const fieldOf = (box, name) => box.querySelector(`[name$="-${name}"]`);
  const { classAdd, classChange, classUp, classRemove } = target.dataset;
  let box = target.closest(".node-class");
  if (classAdd) {
    const blank = document.getElementById("new-class").innerHTML;
    list.insertAdjacentHTML("beforeend", blank.replaceAll("class-NEW", `class-${Date.now()}`));
    box = list.lastElementChild;
  } else if (classChange) {
    box = [...list.children].find((each) => fieldOf(each, "name").value.trim() === JSON.parse(classChange).name);
  } else if (classUp !== undefined) {
    box.previousElementSibling?.before(box);
    target.focus();
  } else if (classRemove !== undefined) {
    box.remove();
    list.parentElement.querySelector("[data-class-add]").focus();
  } else return;
  if (box && (classAdd || classChange)) {
    for (const [name, value] of Object.entries(JSON.parse(classAdd || classChange))) fieldOf(box, name).value = value;
    list.parentElement.open = true;
    fieldOf(box, "name").focus();
  }
  list.dispatchEvent(new Event("input", { bubbles: true }));
});
