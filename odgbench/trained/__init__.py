"""Using a trained model: finding its run, restoring it, predicting and exporting."""
