// Enter submits the name by moving the focus out of its input, so that the page's shortcuts work.

window.ldaadNameListener ??= (event) => {
  const isSubmitted = event.key === "Enter" && !event.isComposing;
  if (isSubmitted && event.target.matches(".st-key-author input")) event.target.blur();
};
document.addEventListener("keydown", window.ldaadNameListener, true);
