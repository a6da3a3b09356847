"""`doorvault site run`: carries a site's sealed messages over NATS JetStream."""
