// A Swagger UI plug-in that makes its page usable by keyboard and by screen reader.

const label = (text) => ({ "aria-label": text });
const byRow = (field) =>
  label(field.closest("tr")?.querySelector(".parameter__name")?.textContent ?? "Request body");

// What the viewer's elements lack, by selector. Its components take no such attributes.
const ATTRIBUTES = {
  ".opblock :is(input, textarea), .parameters-col_description select:not(.examples-select-element)": byRow,
  ".examples-select-element": () => label("Example"),
  ".close-modal": () => label("Close"),
  ".modal-ux h6": () => ({ "aria-level": 5 }),
  ".responses-table": () => ({ role: "table" }),
  "pre.microlight": () => ({ tabindex: 0 }),
};

function addAttributes(root) {
  for (const [selector, attributesOf] of Object.entries(ATTRIBUTES)) {
    for (const node of root.querySelectorAll(selector)) {
      for (const [name, value] of Object.entries(attributesOf(node))) node.setAttribute(name, value);
    }
  }
}

export function accessibility({ React }) {
  const { createElement: element, useEffect, useLayoutEffect, useRef } = React;

  // The viewer's own layout has a second <main>, and skips a level of headings.
  function BaseLayout({ getComponent }) {
    const root = useRef();
    useEffect(() => {
      const observer = new MutationObserver(() => addAttributes(root.current));
      observer.observe(root.current, { childList: true, subtree: true });
      return () => observer.disconnect();
    }, []);
    const part = (name) => element(getComponent(name, true));
    const title = element("h2", null, "Operations");
    return element(
      "div",
      { className: "swagger-ui", ref: root },
      part("InfoContainer"),
      part("errors"),
      element("div", { className: "operations-title" }, title, part("AuthorizeBtnContainer")),
      part("operations"),
    );
  }

  // The viewer's own path is a link inside a button.
  function OperationSummaryPath({ operationProps }) {
    const pieces = operationProps.get("path").split(/(?=\/)/);
    const breakable = pieces.flatMap((piece) => [element("wbr"), piece]);
    return element("span", { className: "opblock-summary-path" }, ...breakable);
  }

  // A native dialog takes the focus, keeps it, and gives it back.
  const inDialog = (Popup) => (props) => {
    const dialog = useRef();
    useLayoutEffect(() => {
      const node = dialog.current;
      node.showModal();
      return () => node.close();
    }, []);
    return element("dialog", { ref: dialog, ...label("Authorize") }, element(Popup, props));
  };

  return {
    components: { BaseLayout, OperationSummaryPath },
    wrapComponents: { authorizationPopup: inDialog },
  };
}
