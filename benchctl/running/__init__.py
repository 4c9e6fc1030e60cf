"""Plans a run, and starts and watches the workers that carry it out."""
