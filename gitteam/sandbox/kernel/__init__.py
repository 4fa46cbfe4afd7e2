"""The kernel sandbox: Landlock and seccomp on Linux, and Seatbelt on macOS."""
