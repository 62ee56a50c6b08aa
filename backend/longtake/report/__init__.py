"""What a job says about itself: report.json and report.html."""
