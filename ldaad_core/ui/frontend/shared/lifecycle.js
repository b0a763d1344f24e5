// Streamlit calls a component's default export for every response. One controller spans the calls.

/**
 * The argument of a component's default export.
 * @template Response
 * @typedef {object} ComponentHost
 * @property {Response} data
 * @property {HTMLElement | ShadowRoot} parentElement
 * @property {(name: string, value: unknown) => void} setStateValue
 * @property {(name: string, value: unknown) => void} setTriggerValue
 */

/**
 * @template Response
 * @typedef {object} Controller
 * @property {(host: ComponentHost<Response>) => void} handleResponse
 * @property {() => void} dispose
 */

/**
 * Passes `host` to the controller of `root`, and returns the cleanup callback for Streamlit.
 * @template Response
 * @param {Node & { ldaadMount?: { key: string, controller: Controller<Response> } }} root
 * @param {ComponentHost<Response>} host
 * @param {new (host: ComponentHost<Response>) => Controller<Response>} ControllerClass
 * @param {string} key A changed key replaces the controller.
 */
export function renderComponent(root, host, ControllerClass, key = "") {
  const mount = root.ldaadMount;
  // The class differs after an upgrade of the server, which loads new modules into an open tab.
  const isCurrent = mount?.key === key && mount.controller.constructor === ControllerClass;
  if (!isCurrent) {
    mount?.controller.dispose();
    root.ldaadMount = { key, controller: new ControllerClass(host) };
  }
  root.ldaadMount?.controller.handleResponse(host);
  return () => {
    // Streamlit also calls the cleanup of a superseded render, while the component stays mounted.
    if (root.isConnected) return;
    root.ldaadMount?.controller.dispose();
    root.ldaadMount = undefined;
  };
}
