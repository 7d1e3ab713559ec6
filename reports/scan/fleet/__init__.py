"""Fleet statistics: exposure, crashes and harsh manoeuvres by vehicle and by week."""
