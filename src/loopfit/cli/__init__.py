"""What a person sees. No mathematics lives here."""
