"""The judging core: observations are explored, learnt from, compared, confirmed and minimised here, and only here."""
