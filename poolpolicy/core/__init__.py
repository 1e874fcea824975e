"""The foundations. They import no app and no wiring."""
