"""Posts a review on a pull request, and reads earlier ones back."""
