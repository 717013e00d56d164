"""Files in, one `Radiograph` type out."""
