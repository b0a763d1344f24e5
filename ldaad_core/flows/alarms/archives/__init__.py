"""Model archives: the zip files and directories that `ldaad detect` reads and writes."""
