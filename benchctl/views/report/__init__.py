"""Makes one self-contained HTML page of plots. Only `page` needs the extra `report`."""
