// Reloads the tab, which then shows the sign-in page, once its session has ended on the server.
// Unsent decisions and marks stay in localStorage.

window.ldaadSessionTimer ??= setInterval(async () => {
  const response = await fetch("/ldaad/session").catch(() => null);
  if (response?.status === 401) {
    clearInterval(window.ldaadSessionTimer);
    location.reload();
  }
}, 3000);
