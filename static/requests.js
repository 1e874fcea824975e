// What the user sees of htmx requests: progress, failures, and refreshes that disturb nothing.
(() => {
  const banner = document.getElementById("request-error");
  const isRefresh = (event) => event.detail.requestConfig?.elt.getAttribute("hx-trigger")?.startsWith("every") ?? false;
  const sentAt = new Map();
  const step = document.getElementById("step");
  let busy = 0;
  let watching;

  async function showStep() {
    const reply = await fetch(step.dataset.url, { redirect: "manual" }).catch(() => null);
    const text = reply?.ok ? await reply.text() : "";
    if (text) Object.assign(step, { textContent: `${text}…`, hidden: false });
  }

  function report(event, text) {
    banner.textContent = text;
    banner.dataset.fromRefresh = isRefresh(event);
    banner.hidden = false;
  }

  Idiomorph.defaults.ignoreActiveValue = true;
  Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name, node) =>
    !(name === "open" || name === "checked" || (name === "value" && node.type === "text"));

  document.addEventListener("htmx:beforeRequest", (event) => {
    if (isRefresh(event)) {
      if (document.hidden) event.preventDefault();
      return;
    }
    document.body.classList.toggle("loading", ++busy > 0);
    event.detail.xhr.addEventListener("loadend", () => document.body.classList.toggle("loading", --busy > 0));
  });
  document.addEventListener("htmx:afterRequest", (event) => {
    // A good refresh must not wipe the news that the user's own change failed.
    if (event.detail.successful && (!isRefresh(event) || banner.dataset.fromRefresh === "true")) banner.hidden = true;
  });
  // Where a swap replaces the element that has the focus, its like in the new content takes it.
  const identity = (node) => [node.tagName, node.name, node.getAttribute("href"), node.ariaLabel ?? node.textContent.trim()].join();
  const alike = (key) => [...document.querySelectorAll("a, button, input, select, summary, textarea")].filter((node) => identity(node) === key);
  let focused;
  document.addEventListener("htmx:beforeSwap", () => {
    const node = document.activeElement;
    focused = node === document.body ? null : { key: identity(node), place: alike(identity(node)).indexOf(node) };
  });
  document.addEventListener("htmx:afterSettle", () => {
    if (focused && document.activeElement === document.body) alike(focused.key)[focused.place]?.focus({ preventScroll: true });
    focused = null;
  });
  document.addEventListener("htmx:sendError", (event) =>
    report(event, "The server did not answer. What you see may be out of date."));
  document.addEventListener("htmx:responseError", (event) => {
    const status = event.detail.xhr.status;
    const causes = {
      401: "Your sign-in has expired. Reload the page to sign in again.",
      403: "Your account may not do that.",
      404: "That no longer exists.",
    };
    const { xhr } = event.detail;
    const said = xhr.getResponseHeader("Content-Type") === "application/json" && JSON.parse(xhr.responseText).detail;
    report(event, said || causes[status] || `The request failed (HTTP ${status}). What you see may be out of date.`);
  });

  document.addEventListener("submit", (event) => {
    const question = event.submitter?.dataset.confirm;
    // A second click would send the change again. After a while it may be meant, as when the first was stopped.
    const isRepeat = event.target.method === "post" && event.timeStamp - (sentAt.get(event.target) ?? -Infinity) < 10000;
    if (isRepeat || (question && !confirm(question))) event.preventDefault();
    if (event.defaultPrevented) return;
    sentAt.set(event.target, event.timeStamp);
    document.body.classList.add("loading");
    clearInterval(watching);
    if (event.target.method === "post") watching = setInterval(showStep, 1000);
  });
  addEventListener("pageshow", () => {
    clearInterval(watching);
    step.hidden = true;
    sentAt.clear();
    document.body.classList.remove("loading");
  });
})();
