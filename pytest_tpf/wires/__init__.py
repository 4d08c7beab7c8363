"""One module a wire: a call becomes bytes, and bytes become a reply."""
