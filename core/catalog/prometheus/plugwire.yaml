generate: [SCRAPER_TOKEN]
data:
  series: volume
  logins: volume
memory: 128m
