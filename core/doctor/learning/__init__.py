"""Say why an agent does not learn, from statistics that are gathered during its run."""
