/**
 * Returns the result of `operation`, or undefined if it throws, as it does when the storage is
 * full or disabled.
 * @template T
 * @param {"localStorage" | "sessionStorage"} storageName
 * @param {(storage: Storage) => T} operation
 * @returns {T | undefined}
 */
export function accessStorage(storageName, operation) {
  try {
    return operation(window[storageName]);
  } catch {
    return undefined;
  }
}
