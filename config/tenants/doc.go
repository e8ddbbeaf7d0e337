// Package tenants holds a tenant's settings, as weir.yaml, a CSV file or a query gives them.
package tenants
