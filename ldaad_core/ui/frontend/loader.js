// The inline module that Streamlit loads for a component; components.py appends the call.
// It runs from a blob URL, against which a static import cannot resolve a path.

/**
 * Returns the default export of the module at `entryPath`.
 * @param {string} entryPath Relative to the page.
 * @param {string[]} modulePaths Fetched in parallel, which saves a round trip per import level.
 */
export async function importComponent(entryPath, modulePaths) {
  for (const href of modulePaths) {
    const link = document.createElement("link");
    document.head.append(Object.assign(link, { rel: "modulepreload", href }));
  }
  try {
    return (await import(new URL(entryPath, document.baseURI).href)).default;
  } catch (cause) {
    throw new Error(`${entryPath} could not be loaded. Reload the page.`, { cause });
  }
}
