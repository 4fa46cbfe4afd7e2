"""Where commands run. Sandboxes know nothing of git, leases or set-up."""
