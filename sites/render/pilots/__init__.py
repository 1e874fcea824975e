"""Site policy in the forms that pilots and their provisioners read. No Django."""
