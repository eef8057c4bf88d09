"""Person search, region tracking and id assignment."""
