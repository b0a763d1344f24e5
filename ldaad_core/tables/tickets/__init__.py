"""Labels as intervals: reads tickets, labels readings with them, and writes corrected tickets."""
