"""Results, waivers, the verdict, and one module a format."""
