"""A model on a site's own films: a report on how it does, and the site's own calibration."""
