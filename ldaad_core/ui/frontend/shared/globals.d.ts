interface Window {
  ldaadUnpersistedEntries?: Map<string, string>;
}
