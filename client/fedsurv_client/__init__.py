"""A site: reads its cohorts, and answers the requests that its policy allows."""
