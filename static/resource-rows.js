// Keeps one empty row at the end of the resource slots, and removes rows on request.
document.addEventListener("input", (event) => {
  const row = event.target.closest(".resource-rows > div:last-child");
  if (!row || !event.target.value) return;
  const empty = row.cloneNode(true);
  for (const field of empty.querySelectorAll("input, select")) field.value = "";
  row.after(empty);
});
document.addEventListener("click", (event) => {
  const row = event.target.closest("[data-remove-row]")?.parentElement;
  const next = row?.nextElementSibling;
  if (!next) return;
  row.remove();
  next.querySelector("input").focus();
  next.parentElement.dispatchEvent(new Event("input", { bubbles: true }));
});
// What has been filled in stays in sight when the layout is set back to Keep.
function markFilled() {
  for (const part of document.querySelectorAll(".unless-keep")) {
    const isFilled = [...part.querySelectorAll("input:not([type=hidden])")].some((field) => !["", "0"].includes(field.value));
    part.classList.toggle("is-filled", isFilled);
  }
}
document.addEventListener("input", markFilled);
markFilled();
