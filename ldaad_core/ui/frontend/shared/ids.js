/** Returns 128 random bits as hexadecimal digits. `crypto.randomUUID` would require HTTPS. */
export function generateId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
